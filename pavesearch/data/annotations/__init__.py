"""Photos with boxes, outlines or masks, and cutting them into labelled patches."""
