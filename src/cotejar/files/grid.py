from cotejar.files.columns import distinct

__all__ = ["distinct"]
