"""Adds to a workbook by changing its XML in the few places that must change.

A library that loads a workbook and saves it again drops what it doesn't model, such as charts, and holds every cell in
memory. Here all other parts are copied as they are, and a sheet passes through one row at a time.
"""
