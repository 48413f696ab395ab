// A click on a heading sorts up, then down, then back to the spec's order. Undefined numbers stay last.
const collator = new Intl.Collator(undefined, { numeric: true });
for (const table of document.querySelectorAll("table")) {
  const original = [...table.tBodies[0].rows];
  const headings = [...table.tHead.rows[0].cells];
  headings.forEach((heading, column) => {
    const button = document.createElement("button");
    button.append(...heading.childNodes);
    heading.append(button);
    const text = (row) => row.cells[column].textContent;
    const number = (row) => parseFloat(text(row).replace("−", "-"));
    button.addEventListener("click", () => {
      const order = { null: "ascending", ascending: "descending", descending: null }[heading.ariaSort];
      headings.forEach((other) => (other.ariaSort = other === heading ? order : null));
      const sign = order === "ascending" ? 1 : -1;
      const compare = heading.classList.contains("number")
        ? (a, b) => isFinite(number(b)) - isFinite(number(a)) || sign * (number(a) - number(b))
        : (a, b) => sign * collator.compare(text(a), text(b));
      table.tBodies[0].append(...(order ? [...original].sort(compare) : original));
    });
  });
}
