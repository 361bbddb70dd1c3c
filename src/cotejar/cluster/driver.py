"""Until the job imports from `cotejar.cluster`."""

from cotejar.cluster import extract_on_ray as extract_on_ray
