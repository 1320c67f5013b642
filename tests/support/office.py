"""Small real documents, with text in known places."""

import io
from datetime import datetime


def _saved(document):
    document.save(out := io.BytesIO())
    return out.getvalue()


def handbook():
    import docx

    document = docx.Document()
    document.add_paragraph("Read this first.")
    document.add_heading("Travel", 1)
    document.add_heading("Trains", 2)
    paragraph = document.add_paragraph("Second class is re")
    paragraph.add_run("imbursed").bold = True
    paragraph.add_run(" and a hidden remark").font.hidden = True
    document.add_paragraph("# of tickets is no heading")
    table = document.add_table(2, 2)
    for cell, text in zip(table._cells, ("City", "Allowance", "Oslo", "95"), strict=True):
        cell.text = text
    document.sections[0].footer.paragraphs[0].text = "Revision 7"
    return _saved(document)


def ledger(rows=3):
    import openpyxl

    book = openpyxl.Workbook()
    sheet = book.active
    sheet.title = "Costs"
    sheet.append(["Spending of the year"])
    sheet.append([])
    sheet.append(["Item", "Bought", "Price", "Tax"])
    for number in range(rows):
        sheet.append([f"gadget{number}", datetime.fromisoformat("2024-03-05"), 0.1 + 0.2, 0.19])
        sheet.cell(sheet.max_row, 4).number_format = "0%"
    hidden = book.create_sheet("Salaries")
    hidden.append(["confidential"])
    hidden.sheet_state = "hidden"
    return _saved(book)


def deck():
    """Its slides were put into another order than that of their files."""
    import pptx

    slides = (presentation := pptx.Presentation()).slides
    for title in ("Roadmap", "Welcome"):
        slides.add_slide(presentation.slide_layouts[1]).shapes.title.text = title
    slides[0].notes_slide.notes_text_frame.text = "Mention the launch"
    slides._sldIdLst.append(slides._sldIdLst[0])
    return _saved(presentation)


def pages(*texts):
    from reportlab.pdfgen.canvas import Canvas

    canvas = Canvas(out := io.BytesIO())
    for text in texts:
        canvas.drawString(50, 700, text)
        canvas.showPage()
    canvas.save()
    return out.getvalue()
