from cotejar.label import Label as Label
