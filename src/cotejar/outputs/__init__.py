"""Outcomes as the rows of files and databases that people also edit.

`sink` is the way in. It asks `duplicates` which texts are new, has `layout` make their rows and `keys` name them, and
then has `merge` add them or put them in the old ones' place, through the editors in `tables`.
"""
