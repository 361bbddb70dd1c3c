"""The embedded model as a reader: it chooses each value on a form.

`reader.py` makes a text's form (`form.py`), under the opening that `prompt.py` writes. The model hands it to
`filling.py`, which finds one value after another through `search.py`.
"""
