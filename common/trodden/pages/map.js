// A map of our own roads, on canvas. While it moves, the last picture is only shifted and scaled.
// Once it rests, roads are drawn again over several frames, the biggest first.
"use strict";

const REST_MS = 120, EQUATOR_M = 40075016, RADIANS = Math.PI / 180;
const one = selector => document.querySelector(selector);
const given = id => JSON.parse(document.getElementById(id).textContent);
const colour = name => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();

// Strings become text nodes, so nothing from a map or a track is ever read as markup.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function routeRow(name, kind, ...cells) {
  const swatch = element("span", {className: "swatch"});
  swatch.style.background = `var(--${kind})`;
  return element("tr", {}, element("td", {}, swatch, name), ...cells.map(cell => element("td", {}, cell)));
}

// The reverse of `_packed` in map.py.
async function unpack(text) {
  const binary = atob(text), zipped = new Uint8Array(binary.length);
  for (let i = 0; i < zipped.length; i++) zipped[i] = binary.charCodeAt(i);
  const stream = new Blob([zipped]).stream().pipeThrough(new DecompressionStream("deflate"));
  const bytes = new Uint8Array(await new Response(stream).arrayBuffer()), size = bytes.length / 4;
  const values = new Int32Array(size);
  for (let i = 0, sum = 0; i < size; i++) {
    const word = bytes[i] | bytes[size + i] << 8 | bytes[2 * size + i] << 16 | bytes[3 * size + i] << 24;
    values[i] = sum += word >>> 1 ^ -(word & 1);
  }
  return values;
}

class RoadMap {
  static async open() {
    const data = given("roads");
    for (const [name, text] of Object.entries(data.packed)) data[name] = await unpack(text);
    return new RoadMap(one(".map"), data);
  }

  constructor(frame, roads) {
    Object.assign(this, {frame, roads, layers: [], markers: [], onPick() {}});
    this.sheet = one(".sheet");
    [this.ground, this.above] = [...this.sheet.children].map(canvas => canvas.getContext("2d"));
    const {first, lon, lat, unit} = roads;
    this.x = Float64Array.from(lon, value => this.project([value * unit, 0])[0]);
    this.y = Float64Array.from(lat, value => this.project([0, value * unit])[1]);
    this.boxes = new Float64Array(4 * (first.length - 1));
    for (let line = 0; line + 1 < first.length; line++) {
      let left = Infinity, top = Infinity, right = -Infinity, bottom = -Infinity;
      for (let i = first[line]; i < first[line + 1]; i++) {
        left = Math.min(left, this.x[i]); right = Math.max(right, this.x[i]);
        top = Math.min(top, this.y[i]); bottom = Math.max(bottom, this.y[i]);
      }
      this.boxes.set([left, top, right, bottom], 4 * line);
    }
    this.fit(roads.view);
    this.listen();
  }

  // Web Mercator in turns of the Earth, from the map's own meridian so that none is a seam.
  project([lon, lat]) {
    const east = ((lon - this.roads.meridian) % 360 + 540) % 360 - 180;
    return [east / 360, -Math.asinh(Math.tan(lat * RADIANS)) / (2 * Math.PI)];
  }

  toScreen(place, view = this.view) {
    const [x, y] = this.project(place);
    return [(x - view.x) * view.scale, (y - view.y) * view.scale];
  }

  toPlace([left, top]) {
    const {x, y, scale} = this.view, lon = (x + left / scale) * 360 + this.roads.meridian;
    return [(lon % 360 + 540) % 360 - 180, Math.atan(Math.sinh(-(y + top / scale) * 2 * Math.PI)) / RADIANS];
  }

  get size() { return [this.frame.clientWidth, this.frame.clientHeight]; }
  get middle() { return this.size.map(side => side / 2); }
  get metresPerPixel() { return EQUATOR_M * Math.cos(this.toPlace(this.middle)[1] * RADIANS) / this.view.scale; }

  fit(places) {
    const points = places.map(place => this.project(place)), [width, height] = this.size;
    const [left, top, right, bottom] = [Math.min, Math.max].flatMap(extreme =>
      [0, 1].map(axis => points.reduce((most, point) => extreme(most, point[axis]), points[0][axis])));
    const scale = Math.min((width - 50) / (right - left), (height - 60) / (bottom - top), EQUATOR_M / 1.5);
    this.view = {x: (left + right - width / scale) / 2, y: (top + bottom - height / scale) / 2, scale};
    this.redraw();
  }

  move(across, down, factor = 1, [left, top] = this.middle) {
    const old = this.view, scale = Math.min(Math.max(old.scale * factor, 2000), 5 * EQUATOR_M);
    const x = old.x + (left - across) / old.scale - left / scale, y = old.y + (top - down) / old.scale - top / scale;
    this.view = {x, y, scale};
    const shift = [this.drawn.x - x, this.drawn.y - y].map(value => `${value * scale}px`);
    this.sheet.style.transform = `translate(${shift}) scale(${scale / this.drawn.scale})`;
    this.placeMarkers();
    this.frame.ariaBusy = "true";
    cancelAnimationFrame(this.nextFrame);
    clearTimeout(this.rest);
    this.rest = setTimeout(() => this.redraw(), REST_MS);
  }

  // Each layer has `lines` or `dots` in longitude and latitude, a `kind` of colour and a `width`.
  show(layers) {
    this.layers = layers;
    const pen = this.above;
    pen.clearRect(0, 0, ...this.size);
    for (const {lines = [], dots = [], kind, width, dash = [], cased = true} of layers) {
      pen.beginPath();
      for (const line of lines)
        line.forEach((place, i) => pen[i ? "lineTo" : "moveTo"](...this.toScreen(place, this.drawn)));
      for (const [x, y] of dots.map(place => this.toScreen(place, this.drawn))) {
        pen.moveTo(x, y);
        pen.lineTo(x + 0.01, y);
      }
      pen.setLineDash(dash);
      for (const [ink, thickness] of [["ground", width + 2.5], [kind, width]].slice(cased ? 0 : 1)) {
        Object.assign(pen, {strokeStyle: colour(ink), lineWidth: thickness}).stroke();
      }
    }
  }

  tell(text) { Object.assign(one(".tip"), {textContent: text, hidden: !text}); }

  // A button at a place, which is moved by dragging or with the arrow keys.
  marker(letter, label, onMove) {
    const button = element("button", {className: "marker", ariaLabel: label, hidden: true}, letter);
    const marker = {button, put: place => { marker.place = place; this.placeMarkers(); onMove(); }};
    button.onpointerdown = event => { event.stopPropagation(); button.setPointerCapture(event.pointerId); };
    button.onpointermove = event => {
      if (button.hasPointerCapture(event.pointerId)) marker.put(this.toPlace(this.pointer(event)));
    };
    button.onkeydown = event => {
      const step = arrow(event), [left, top] = this.toScreen(marker.place);
      if (step) marker.put(this.toPlace([left + 12 * step[0], top + 12 * step[1]]));
      event.stopPropagation();
    };
    this.frame.append(button);
    this.markers.push(marker);
    return marker;
  }

  placeMarkers() {
    for (const {button, place} of this.markers) {
      button.hidden = !place;
      if (place) [button.style.left, button.style.top] = this.toScreen(place).map(value => `${value}px`);
    }
  }

  pointer(event) {
    const box = this.frame.getBoundingClientRect();
    return [event.clientX - box.left - this.frame.clientLeft, event.clientY - box.top - this.frame.clientTop];
  }

  listen() {
    const {frame} = this, held = new Map();
    let travelled = 0;
    frame.onpointerdown = event => {
      if (event.target.closest("button") || event.button) return;
      travelled = held.size ? Infinity : 0;
      held.set(event.pointerId, this.pointer(event));
      frame.setPointerCapture(event.pointerId);
    };
    frame.onpointermove = event => {
      if (!held.has(event.pointerId)) return;
      const before = held.get(event.pointerId), now = this.pointer(event);
      const other = [...held.values()].find(point => point !== before);
      held.set(event.pointerId, now);
      travelled += apart(before, now);
      if (other) this.move(0, 0, Math.max(apart(now, other), 1) / Math.max(apart(before, other), 1), other);
      else this.move(now[0] - before[0], now[1] - before[1]);
    };
    frame.onpointerup = event => {
      if (held.delete(event.pointerId) && travelled < 6) this.onPick(this.pointer(event));
    };
    frame.onpointercancel = event => held.delete(event.pointerId);
    frame.addEventListener("wheel", event => {
      // On a long page the wheel scrolls past the map until the map is clicked.
      if (!event.ctrlKey && !frame.matches(":focus-within, .beside *")) return;
      event.preventDefault();
      this.move(0, 0, event.deltaY > 0 ? 0.8 : 1.25, this.pointer(event));
    }, {passive: false});
    frame.onkeydown = event => {
      const step = arrow(event), factor = {"+": 2, "=": 2, "-": 0.5}[event.key];
      if (step) this.move(-80 * step[0], -80 * step[1]);
      else if (factor && !event.ctrlKey && !event.metaKey) this.move(0, 0, factor);
      else if (event.key === "Enter" && event.target === frame) this.onPick(this.middle);
    };
    for (const button of frame.querySelectorAll("[data-zoom]"))
      button.onclick = () => this.move(0, 0, Number(button.dataset.zoom));
    new ResizeObserver(() => this.redraw()).observe(frame);
    matchMedia("(prefers-color-scheme: dark)").onchange = () => this.redraw();
  }

  redraw() {
    cancelAnimationFrame(this.nextFrame);
    clearTimeout(this.rest);
    this.drawn = this.view;
    this.sheet.style.transform = "";
    this.frame.ariaBusy = "true";
    for (const pen of [this.ground, this.above]) {
      [pen.canvas.width, pen.canvas.height] = this.size.map(side => side * devicePixelRatio);
      pen.scale(devicePixelRatio, devicePixelRatio);
      pen.lineCap = pen.lineJoin = "round";
    }
    const metres = 10 ** Math.floor(Math.log10(120 * this.metresPerPixel));
    const round = [5, 2, 1].map(digit => digit * metres).find(each => each <= 120 * this.metresPerPixel);
    one(".scale").textContent = round < 1000 ? `${round} m` : `${round / 1000} km`;
    one(".scale").style.width = `${round / this.metresPerPixel}px`;
    this.placeMarkers();
    this.show(this.layers);
    const slices = drawRoads(this);
    const more = () => {
      if (slices.next().done) this.frame.ariaBusy = "false";
      else this.nextFrame = requestAnimationFrame(more);
    };
    more();
  }

  * linesIn(left, top, right, bottom) {
    const {x, y, scale} = this.view, {boxes} = this;
    const west = x + left / scale, north = y + top / scale, east = x + right / scale, south = y + bottom / scale;
    for (let i = 0; i < boxes.length; i += 4)
      if (boxes[i] <= east && boxes[i + 1] <= south && boxes[i + 2] >= west && boxes[i + 3] >= north) yield i / 4;
  }

  corner(i) {
    return [(this.x[i] - this.view.x) * this.view.scale, (this.y[i] - this.view.y) * this.view.scale];
  }

  placesOf(line) {
    const {first, lon, lat, unit} = this.roads;
    return Array.from(lon.subarray(first[line], first[line + 1]), (value, i) => [value * unit, lat[first[line] + i] * unit]);
  }

  nearestLine([left, top], reach = 14) {
    let nearest = null;
    for (const line of this.linesIn(left - reach, top - reach, left + reach, top + reach))
      for (let i = this.roads.first[line] + 1; i < this.roads.first[line + 1]; i++) {
        const [x, y] = this.corner(i - 1), [across, down] = this.corner(i).map((value, axis) => value - [x, y][axis]);
        const share = Math.min(Math.max(((left - x) * across + (top - y) * down) / (across ** 2 + down ** 2), 0), 1);
        const away = apart([left, top], [x + share * across, y + share * down]);
        if (away < reach) [reach, nearest] = [away, line];
      }
    return nearest;
  }
}

const apart = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);

function arrow(event) {
  const step = {ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1]}[event.key];
  if (step) event.preventDefault();
  return step;
}
