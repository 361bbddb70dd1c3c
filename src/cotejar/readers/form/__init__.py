"""The embedded model as a reader: it chooses each value on a form.

`request.py` makes the form from `slots.py` and `prompt.py`. The model hands it to `answers.py`, which asks for one
value after another through `sheet.py` and `search.py`.
"""
