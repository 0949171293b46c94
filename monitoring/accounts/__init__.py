"""Who uses the console: their accounts and tokens, and what each may do."""
