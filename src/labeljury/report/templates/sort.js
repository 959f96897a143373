const collator = new Intl.Collator(undefined, { numeric: true });
for (const heading of document.querySelectorAll("th")) {
  heading.addEventListener("click", () => {
    const body = heading.closest("table").tBodies[0];
    const sign = heading.ariaSort === "ascending" ? -1 : 1;
    const rows = [...body.rows].map((row) => {
      const cell = row.cells[heading.cellIndex];
      return { row, text: cell.textContent, key: cell.dataset.key };
    });
    // Empty cells go last in either direction.
    rows.sort((a, b) => !a.text - !b.text || sign * (a.key ? a.key - b.key : collator.compare(a.text, b.text)));
    for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    body.replaceChildren();
    for (const { row } of rows) body.append(row);
  });
}
