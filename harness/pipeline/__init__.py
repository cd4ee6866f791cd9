"""Take cells through their stages. This is the real `Prober`."""
