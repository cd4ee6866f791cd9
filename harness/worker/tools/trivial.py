"""A model of one Relu, at opset 9, so simple that what cannot take it cannot take anything."""

TRIVIAL_MODEL = bytes.fromhex(
    "08043a330a0c0a0178120179220452656c751201675a0f0a0178120a0a08080112040a"
    "020801620f0a0179120a0a08080112040a02080142040a001009"
)
