"""A reader that is learnt from labelled texts: linear scores over a frozen encoder."""
