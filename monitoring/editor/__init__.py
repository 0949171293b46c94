"""The trigger editor: a draft, what it would wait for, and what publishing it would do."""
