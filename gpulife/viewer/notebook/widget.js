// The page's side of the live view. It draws what the kernel sends, and reports events: it decides nothing.

const NAMED_KEYS = {
  Enter: "enter", Escape: "escape", Backspace: "backspace", Delete: "delete", F1: "f1", F2: "f2", F4: "f4", F5: "f5",
  ArrowLeft: "left", ArrowRight: "right", ArrowUp: "up", ArrowDown: "down",
};
const MOUSE_BUTTONS = ["left", "middle", "right"];
const PIXELS_IN_A_NOTCH = 100;
const FRAMES_PER_ANSWER = 3; // each message makes the whole notebook show its kernel as busy, and then idle

// Words only ever become text nodes, so a pattern's name or a message cannot be taken for markup.
function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

const titled = (word) => word[0].toUpperCase() + word.slice(1);
const rgb = (colour) => `rgb(${colour.join()})`;
const png = (buffer) => new Blob([buffer], { type: "image/png" });

class View {
  constructor(model, parent) {
    this.model = model;
    this.canvas = element("canvas", { width: 0, height: 0 });
    this.message = element("div", { className: "message", hidden: true });
    this.panels = {};
    this.still = element("img", { src: URL.createObjectURL(png(model.get("still"))), alt: "The world" });
    this.stage = element("div", { className: "stage" }, this.still, this.canvas, this.message);
    this.bar = element("div", { className: "bar" });
    this.status = element("div", { className: "status" });
    this.root = element("div", { className: "gpulife", tabIndex: 0 }, this.stage, this.bar, this.status);
    this.overlays = [];
    this.frames = this.received = 0;
    this.drawing = Promise.resolve();
    parent.append(this.root);
    this.listen();
    this.observer = new ResizeObserver(() => this.send({ kind: "width", width: parent.clientWidth }));
    this.observer.observe(parent);
    this.receive = (message, buffers) => {
      // Pictures are decoded in the background, so messages wait their turn.
      this.drawing = this.drawing.then(() => this[message.kind](message, buffers)).catch(console.error);
    };
    model.on("msg:custom", this.receive);
    this.send({ kind: "width", width: parent.clientWidth });
    this.send({ kind: "opened" });
  }

  close() {
    this.observer.disconnect();
    this.listening.abort();
    this.model.off("msg:custom", this.receive);
    this.send({ kind: "closed" });
  }

  send(message, text) {
    if (this.move && message !== this.move) this.sendMove();
    this.model.send(message, undefined, text === undefined ? [] : [new TextEncoder().encode(text).buffer]);
  }

  sendMove() {
    if (this.move) this.send(this.move);
    this.move = null;
  }

  async press(key, repeated = false) {
    // If the browser will not hand over its clipboard, the kernel pastes what was last copied here.
    const text = key === "ctrl-v" ? await navigator.clipboard?.readText().catch(() => undefined) : undefined;
    this.send({ kind: "key", key, repeated }, text);
  }

  listen() {
    const { canvas, root } = this;
    const moveTo = (event) => {
      const box = canvas.getBoundingClientRect();
      const [x, y] = [event.clientX - box.left, event.clientY - box.top];
      if (!this.move) requestAnimationFrame(() => this.sendMove());
      const ratio = canvas.width / box.width;
      this.move = { kind: "move", x: Math.floor(x * ratio), y: Math.floor(y * ratio) };
    };
    canvas.onpointermove = moveTo;
    canvas.onpointerleave = () => this.send({ kind: "leave" });
    canvas.onpointerdown = (event) => {
      const takes_focus = !root.contains(document.activeElement);
      root.focus({ preventScroll: true });
      if (this.closePanels()) return;
      canvas.setPointerCapture(event.pointerId);
      moveTo(event);
      this.send({ kind: "press", button: MOUSE_BUTTONS[event.button], shifted: event.shiftKey, takes_focus });
    };
    canvas.onpointerup = (event) => this.send({ kind: "release", button: MOUSE_BUTTONS[event.button] });
    canvas.onpointercancel = () => MOUSE_BUTTONS.forEach((button) => this.send({ kind: "release", button }));
    // The notebook would select its cell and take the focus, or open its own menu.
    canvas.onmousedown = canvas.oncontextmenu = (event) => {
      event.preventDefault();
      event.stopPropagation();
    };
    canvas.onwheel = (event) => {
      if (!root.contains(document.activeElement)) return; // until it is clicked, the wheel scrolls the page
      event.preventDefault();
      moveTo(event);
      this.send({ kind: "wheel", notches: -event.deltaY / (event.deltaMode ? 3 : PIXELS_IN_A_NOTCH) });
    };
    // JupyterLab acts on every key unless it is told not to. It keeps those that run a cell, and Ctrl-S.
    const isJupyters = ({ key, shiftKey, ctrlKey, metaKey }) =>
      key === "Enter" ? shiftKey || ctrlKey || metaKey : key === "s" && (ctrlKey || metaKey);
    const { signal } = (this.listening = new AbortController());
    const claim = (event) => root.toggleAttribute("data-lm-suppress-shortcuts", !isJupyters(event));
    window.addEventListener("keydown", claim, { capture: true, signal });
    window.addEventListener("blur", () => (this.copyWasRefused = false), { signal });
    root.onkeydown = (event) => {
      if (isJupyters(event)) return;
      if (event.target.type === "text") return event.stopPropagation();
      const isShortcut = (event.ctrlKey || event.metaKey) && !event.altKey;
      const letter = event.shiftKey ? event.key.toUpperCase() : event.key.toLowerCase();
      const key = isShortcut ? `ctrl-${letter}` : (NAMED_KEYS[event.key] ?? event.key);
      if (!this.keys?.some((each) => each === key || each === key.toLowerCase())) return;
      event.stopPropagation();
      if (key === "ctrl-v") return; // the paste event that follows has the text, and needs no permission
      event.preventDefault();
      if (key !== "escape" || !this.closePanels()) this.press(key, event.repeat);
    };
    root.onpaste = (event) => {
      if (event.target.type === "text") return;
      event.preventDefault();
      event.stopPropagation();
      this.send({ kind: "key", key: "ctrl-v" }, this.copyWasRefused ? undefined : event.clipboardData.getData("text/plain"));
    };
  }

  closePanels() {
    const open = Object.values(this.panels).filter((panel) => !panel.hidden);
    for (const panel of open) panel.hidden = true;
    return open.length > 0;
  }

  button(name, title, action, ...children) {
    const onclick = () => {
      this.root.focus({ preventScroll: true }); // so that Enter and Space do not press it again
      const wasOpen = this.panels[name]?.hidden === false;
      this.closePanels();
      if (!wasOpen) action();
    };
    return element("button", { name, title, onclick }, ...(children.length ? children : [titled(name)]));
  }

  field(name, placeholder, title) {
    const input = element("input", { type: "text", name, placeholder, title, spellcheck: false });
    input.onfocus = () => input.select();
    input.onblur = () => (input.value = name === "rule" ? this.state.rule : "");
    input.onkeydown = (event) => {
      if (event.key === "Enter" && input.value.trim()) this.send({ kind: name, text: input.value });
      if (event.key === "Enter" || event.key === "Escape") this.root.focus({ preventScroll: true });
    };
    return input;
  }

  panel(name, title, items) {
    this.panels[name]?.remove();
    this.panels[name] = element("div", { className: `panel ${name}`, hidden: true }, ...items);
    this.stage.append(this.panels[name]);
    return this.button(name, title, () => (this.panels[name].hidden = false));
  }

  // The methods below are named after the kernel's messages.

  description({ buttons, menu, keys, help, speeds, themes, patterns }, thumbnails) {
    const plain = (...names) => names.map((name) => this.button(name, buttons[name][1], () => this.press(buttons[name][0])));
    const group = (...items) => element("span", { className: "group" }, ...items);
    const speed = element("input", { type: "range", name: "speed", min: 0, max: speeds - 1, title: "The speed (+ and -)" });
    speed.oninput = () => this.send({ kind: "speed", index: Number(speed.value) });
    const theme = element("select", { name: "theme", title: "The colours (b)" }, ...themes.map((name) => new Option(titled(name), name)));
    theme.onchange = () => this.send({ kind: "theme", text: theme.value });
    this.ink = element("select", { name: "state", title: "The state to draw (, and .)", hidden: true });
    this.ink.onchange = () => this.send({ kind: "state", state: Number(this.ink.value) });
    const pictures = Object.entries(patterns).map(([name, meaning], index) => {
      const image = element("img", { src: URL.createObjectURL(png(thumbnails[index])), alt: "" });
      return this.button(name, meaning, () => this.send({ kind: "pattern", text: name }), image, name);
    });
    // Browsers keep Ctrl-N for themselves.
    const items = menu.flatMap((section, index) => [
      ...(index ? [element("hr")] : []),
      ...section.map(([title, label, key]) => this.button(key, "", () => this.press(key), title, element("i", {}, key === "ctrl-n" ? "" : label))),
    ]);
    this.keys = keys;
    this.bar.replaceChildren(
      group(...plain("reset", "back", "play", "step")),
      group(speed, (this.pace = element("span", { className: "pace" })), this.field("generation", "Go to...", "Type a generation, or +100 or -100 (g)")),
      group(...plain("pan", "draw", "select"), this.ink),
      group(this.field("rule", "Rule", "Type a rule, such as B36/S23 or HighLife"), theme),
      group(this.panel("patterns", "Pick one, and click to place it", pictures), this.panel("edit", "Undo, the clipboard, and saving", items), ...plain("help")),
    );
    this.help?.remove();
    this.help = element("div", { className: "panel help", hidden: true }, ...Object.entries(help).map(([task, rows]) =>
      element("section", {}, element("b", {}, task), ...rows.flatMap(([label, meaning]) => [element("span", {}, label), element("i", {}, meaning)]))));
    this.stage.append(this.help);
  }

  async clipboard(_, [bytes]) {
    const text = new TextDecoder().decode(bytes);
    // A page that is served over plain HTTP from another machine has only the older way.
    const put = (event) => {
      event.clipboardData.setData("text/plain", text);
      event.preventDefault();
      event.stopImmediatePropagation();
    };
    this.copyWasRefused = false;
    try {
      await navigator.clipboard.writeText(text);
    } catch {
      window.addEventListener("copy", put, true);
      this.copyWasRefused = !document.execCommand("copy");
      window.removeEventListener("copy", put, true);
    }
  }

  async frame(state, buffers) {
    try {
      const pictures = await Promise.all(buffers.map((buffer) => createImageBitmap(png(buffer))));
      if (state.cells) {
        this.cells?.blocks.close();
        this.cells = { ...state.cells, blocks: pictures.shift() };
        this.still.remove();
        this.root.dataset.frames = ++this.frames;
      }
      if (state.has_overlays) this.overlays = pictures;
      if (this.cells) this.paint(state);
      if (this.keys) this.showState(state);
    } finally {
      if (++this.received % FRAMES_PER_ANSWER === 0) this.model.send({ kind: "drawn", count: FRAMES_PER_ANSWER });
    }
  }

  paint({ overlays, colours }) {
    const { canvas } = this;
    const { size: [width, height], picture, covered, gap, blocks } = this.cells;
    if (canvas.width !== width || canvas.height !== height) {
      Object.assign(canvas, { width, height });
      this.root.style.width = `${width}px`;
    }
    const context = canvas.getContext("2d", { alpha: false });
    const [left, top, across, down] = covered;
    context.imageSmoothingEnabled = false;
    context.drawImage(blocks, ...covered);
    if (gap) {
      const side = across / blocks.width;
      context.fillStyle = rgb(gap);
      for (let x = side - 1; x < across; x += side) context.fillRect(left + x, top, 1, down);
      for (let y = side - 1; y < down; y += side) context.fillRect(left, top + y, across, 1);
    }
    const margins = new Path2D();
    margins.rect(0, 0, width, height);
    margins.rect(...picture);
    context.fillStyle = rgb(colours.margin);
    context.fill(margins, "evenodd");
    overlays.forEach(([[x, y, width, height], outline], index) => {
      context.drawImage(this.overlays[index], x, y, width, height);
      if (outline) {
        context.strokeStyle = rgb(outline);
        context.strokeRect(x + 0.5, y + 0.5, width - 1, height - 1);
      }
    });
  }

  showState(state) {
    const named = (name) => this.bar.querySelector(`[name=${name}]`);
    const differs = (key) => JSON.stringify(state[key]) !== JSON.stringify(before?.[key]);
    const before = this.state;
    this.state = state;
    if (differs("status")) {
      this.status.replaceChildren(...state.status.map((fields) => element("span", {}, ...fields.map((text) => element("span", {}, text)))));
    }
    if (!Object.keys(state).some((key) => !["status", "overlays", "cells", "has_overlays"].includes(key) && differs(key))) return;
    for (const [name, colour] of Object.entries(state.colours)) this.root.style.setProperty(`--${name}`, rgb(colour));
    Object.assign(this.message, { textContent: state.message, hidden: !state.message });
    this.bar.hidden = !state.shows.bar && !state.asks_for_generation;
    this.status.hidden = !state.shows.status;
    this.help.hidden = !state.shows.help;
    named("play").textContent = state.paused ? "Play" : "Pause";
    [named("speed").value, this.pace.textContent] = state.speed;
    this.ink.hidden = !state.ink;
    if (state.ink) {
      const [chosen, count, colour] = state.ink;
      if (this.ink.length !== count) this.ink.replaceChildren(...Array.from({ length: count }, (_, index) => new Option(`State ${index + 1}`, index + 1)));
      this.ink.value = chosen;
      this.ink.style.borderLeft = `14px solid ${rgb(colour)}`;
    }
    named("theme").value = state.theme;
    if (document.activeElement !== named("rule")) named("rule").value = state.rule;
    for (const name of ["pan", "draw", "select"]) named(name).ariaPressed = name === state.tool;
    for (const item of this.panels.edit.querySelectorAll("button")) item.disabled = state.disabled.includes(item.name);
    if (state.asks_for_generation) named("generation").focus();
  }
}

export default {
  render({ model, el }) {
    const view = new View(model, el);
    return () => view.close();
  },
};
