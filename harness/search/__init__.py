"""The searches, and the findings that they lead to. They reach the world only through a `Prober`."""
