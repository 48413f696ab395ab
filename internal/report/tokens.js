// Colours the tokens of each reading by a value, or by what the token under the pointer attends to.
for (const reading of document.querySelectorAll(".reading")) {
  const { texts, colors } = JSON.parse(reading.dataset.reading);
  const controls = reading.querySelector(".controls");
  const short = (x) => String(+x.toPrecision(3)).replace("-", "−");
  const paint = (token, share) => {
    token.style.background = share == null ? "" : `color-mix(in srgb, var(${share < 0 ? "--below" : "--above"}) ${100 * Math.abs(share)}%, #fff)`;
  };
  const menu = (name, options) => {
    const select = Object.assign(document.createElement("select"), { name });
    select.append(...options.map((option) => new Option(option)));
    const label = document.createElement("label");
    label.append(`${name} `, select);
    if (options.length) controls.append(label);
    return select;
  };
  const all = (axis) => [...new Set(texts.flatMap((text) => text.attention?.[axis] ?? []))].sort((a, b) => a - b);
  const color = menu("Colour", [...colors, ...(texts.some((text) => text.attention) ? ["Attention"] : [])]);
  const layer = menu("Layer", all("layers"));
  const head = menu("Head", all("heads"));
  const legend = controls.appendChild(Object.assign(document.createElement("span"), { className: "legend" }));
  const showsAttention = () => color.selectedIndex === colors.length;
  // One scale serves all the texts, with white at 0.
  const ranges = colors.map((_, c) => texts.flatMap((text) => text.values[c]).reduce(([low, high], x) => [Math.min(low, x), Math.max(high, x)], [0, 0]));

  const redraws = [...reading.querySelectorAll(".tokens")].map((box, t) => {
    const { values, attention } = texts[t];
    const tokens = [...box.querySelectorAll(".text > span")];
    const [readout, canvas] = [box.querySelector("output"), box.querySelector("canvas")];
    const packed = attention && atob(attention.weights);
    let chosen = attention?.queries.at(-1);
    // weightsOf gives a number for each key, or null if this query, layer or head was not captured.
    const weightsOf = (query) => {
      const { layers, heads, queries, keys } = attention;
      const at = [queries.indexOf(query), layers?.indexOf(+layer.value) ?? 0, heads?.indexOf(+head.value) ?? 0];
      const start = ((at[0] * (layers?.length ?? 1) + at[1]) * (heads?.length ?? 1) + at[2]) * keys.length;
      return at.includes(-1) ? null : keys.map((_, k) => (packed.charCodeAt(start + k) / 255) ** 2);
    };
    const drawPattern = () => {
      canvas.hidden = !showsAttention();
      Object.assign(canvas, { width: attention.keys.length, height: attention.queries.length });
      const pen = canvas.getContext("2d");
      pen.fillStyle = getComputedStyle(canvas).color;
      attention.queries.forEach((query, y) => weightsOf(query)?.forEach((weight, x) => ((pen.globalAlpha = weight), pen.fillRect(x, y, 1, 1))));
    };
    const draw = () => {
      const quoted = (i) => JSON.stringify(tokens[i].textContent);
      const facts = chosen == null ? [] : [`Token ${chosen} ${quoted(chosen)}`];
      tokens.forEach((token, i) => token.classList.toggle("chosen", i === chosen));
      if (showsAttention()) {
        const weights = attention && weightsOf(chosen);
        const ranked = (weights ?? []).map((weight, k) => [attention.keys[k], weight]).sort((a, b) => b[1] - a[1]);
        tokens.forEach((token) => paint(token, null));
        ranked.forEach(([key, weight]) => paint(tokens[key], weight));
        const most = ranked.slice(0, 3).filter(([, weight]) => weight >= 0.005).map(([key, weight]) => `${quoted(key)} ${weight.toFixed(2)}`);
        facts.push(weights ? `attends to ${most.join(", ") || "none of these"}` : "has no captured attention here");
      } else if (colors.length) {
        const [low, high] = ranges[color.selectedIndex];
        values[color.selectedIndex].forEach((x, i) => paint(tokens[i], x == null ? null : x / (Math.max(-low, high) || 1)));
      }
      colors.forEach((name, c) => values[c][chosen] != null && facts.push(`${name} ${short(values[c][chosen])}`));
      readout.textContent = chosen == null ? "Point at a token to read its values." : [facts.join(" · "), tokens[chosen].title].join("\n").trim();
    };
    const choose = (i) => tokens[i] && ((chosen = i), draw());
    for (const event of ["pointerover", "click"]) box.addEventListener(event, ({ target }) => choose(tokens.indexOf(target)));
    box.addEventListener("keydown", ({ key }) => choose({ ArrowLeft: (chosen ?? 1) - 1, ArrowRight: (chosen ?? -1) + 1 }[key]));
    return () => (attention && drawPattern(), draw());
  });

  const redraw = () => {
    layer.disabled = head.disabled = !showsAttention();
    const [low, high] = ranges[color.selectedIndex] ?? [0, 1];
    const steps = color.length ? [...new Set([low, low / 2, 0, high / 2, high])] : [];
    legend.replaceChildren(...steps.map((x) => {
      const step = Object.assign(document.createElement("span"), { textContent: short(x) });
      paint(step, x / (Math.max(-low, high) || 1));
      return step;
    }));
    redraws.forEach((one) => one());
  };
  controls.addEventListener("change", redraw);
  redraw();
}
