"""Colours that colour-blind readers can tell apart. Shapes and numbers repeat what they say."""

# Okabe and Ito's set, without its yellow, and then colours from Paul Tol's muted set.
COLOURS = (
    "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9",
    "#332288", "#882255", "#999933", "#117733", "#aa4499", "#44aa99",
)  # fmt: skip
MARKERS = ("o", "s", "D", "P", "*", "p", "h", "X", "d", "H", "8", ".")
INK = "#1f2933"
MUTED = "#616e7c"
FAINT = "#d9dee3"
CAUTION = "#9a5b00"
