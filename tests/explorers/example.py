"""A small explorer with one knob of each kind, for tests of the kit itself."""

from tilemodel.explorers.kit import Choice, Explorer, Number, Slider, Text, Toggle, command_line, python_call, verdict

EXAMPLE = Explorer(
    name="example",
    title="One of each",
    knobs=[
        Slider("stages", "Stages", range(1, 5), 2),
        Choice("dtype", "Type", {"float16": "half", "float32": "single"}, "float16"),
        Toggle("fast", "Fast"),
        Number("rows", "Rows", 64),
        Text("remark", "Remark"),
    ],
    draw=lambda **values: verdict("info", repr(list(values.values()))),
    python=lambda **values: python_call("example", **values),
    command=lambda **values: command_line("example", **values),
    presets={"Deep": {"stages": 4, "fast": True}},
)
