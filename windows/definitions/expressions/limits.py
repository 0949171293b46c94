"""How large the value of an expression or a parameter may be."""

# Linux refuses to start a process that has an environment variable of 128 KiB.
MAX_BYTES = 100_000
TOO_LARGE = f"a value is over {MAX_BYTES:,} bytes. Put it in a file, and pass the path."
