"""Documents that the tests build."""

BODY_FONT_SIZE = 11
LINE_SPACING = 14


def lay_out_lines(lines, top=700, font_size=BODY_FONT_SIZE):
    """Return (text, baseline, font size) for consecutive lines. An empty line leaves a gap."""
    rows = enumerate(lines)
    return [(line, top - row * LINE_SPACING, font_size) for row, line in rows if line]


def write_pdf(path, pages):
    """Write a PDF with a text layer, from each page's (text, baseline, font size) triples."""
    page_references = " ".join(f"{4 + 2 * index} 0 R" for index in range(len(pages)))
    objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        f"<< /Type /Pages /Kids [{page_references}] /Count {len(pages)} >>",
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>",
    ]
    for lines in pages:
        content = "\n".join(
            f"BT /F1 {font_size} Tf 72 {baseline} Td <{text.encode().hex()}> Tj ET"
            for text, baseline, font_size in lines
        )
        objects.append(
            "<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792]"
            f" /Resources << /Font << /F1 3 0 R >> >> /Contents {len(objects) + 2} 0 R >>"
        )
        objects.append(f"<< /Length {len(content)} >>\nstream\n{content}\nendstream")
    body = "".join(f"{number} 0 obj\n{item}\nendobj\n" for number, item in enumerate(objects, 1))
    path.write_text(f"%PDF-1.4\n{body}trailer\n<< /Root 1 0 R >>\n%%EOF\n")
    return path
