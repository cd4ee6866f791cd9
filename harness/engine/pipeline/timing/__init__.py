"""The benchmark stage: samples taken in turn, and the ratios between them."""
