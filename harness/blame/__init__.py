"""The one way to blame: from a good and a bad cell to a confirmed release. It measures through a `Prober`."""
