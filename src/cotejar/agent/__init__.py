"""The code agent: write a program, run it in a sandbox, check the result, mend it."""
