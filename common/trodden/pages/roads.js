// Paints the roads and their names for a `RoadMap`, a frame's worth at a time.
"use strict";

const POINTS_PER_FRAME = 12000, SHADES = 5, MOST_NAMES = 45;

function* drawRoads(map) {
  const pen = map.ground, {first, rank, along, against, closed} = map.roads;
  const metresPerPixel = map.metresPerPixel, thickness = Math.min(Math.max((14 / metresPerPixel) ** 0.55, 0.4), 2.6);
  const widthOf = size => thickness * (0.7 + 0.36 * size), showsSides = along && metresPerPixel < 5;
  const shadeOf = value => Math.round(SHADES * Math.min(Math.max(value, -1), 1));
  const paths = new Map(), labelled = [];
  let points = 0;

  function add(line, shade, side) {
    const key = `${rank[line]} ${shade}`, aside = side * widthOf(rank[line]) * 0.55;
    if (!paths.has(key)) paths.set(key, new Path2D());
    const path = paths.get(key), last = first[line + 1] - 1;
    let [x, y] = map.corner(first[line]), isBegun = false;
    for (let i = first[line] + 1; i <= last; i++) {
      const [toX, toY] = map.corner(i);
      // Corners within one pixel are passed over, so the work follows the screen and not the map.
      if (Math.round(toX) === Math.round(x) && Math.round(toY) === Math.round(y)) continue;
      const shift = aside && aside / Math.hypot(toX - x, toY - y), across = (y - toY) * shift, down = (toX - x) * shift;
      if (!isBegun) path.moveTo(x + across, y + down);
      path.lineTo(toX + across, toY + down);
      [x, y, isBegun] = [toX, toY, true];
      points++;
    }
    points += (last - first[line]) / 8;
  }

  function paint() {
    pen.globalCompositeOperation = "destination-over";
    for (const [key, path] of paths) {
      const [size, shade] = key.split(" ").map(Number), towards = colour(shade < 0 ? "favoured" : "avoided");
      pen.strokeStyle = `color-mix(in srgb, ${towards} ${100 * Math.abs(shade) / SHADES}%, ${colour("road")})`;
      pen.lineWidth = widthOf(size);
      pen.stroke(path);
    }
    paths.clear();
    points = 0;
  }

  for (const line of map.linesIn(0, 0, ...map.size)) {
    const open = along ? [along[line], against[line]].filter(value => value !== closed) : [0];
    if (showsSides && open.length === 2) open.forEach((value, side) => add(line, shadeOf(value), 1 - 2 * side));
    else add(line, shadeOf((open[0] + open.at(-1)) / 2), 0);
    if (map.roads.name[line] && metresPerPixel < 12 && labelled.length < 4000) labelled.push(line);
    if (points > POINTS_PER_FRAME) { paint(); yield; }
  }
  paint();
  drawNames(map, labelled);
}

function drawNames(map, lines) {
  const pen = map.ground, {first, name, names} = map.roads, placed = [], [width, height] = map.size;
  Object.assign(pen, {
    globalCompositeOperation: "source-over", font: "11px system-ui, sans-serif", textAlign: "center",
    fillStyle: colour("faint"), strokeStyle: colour("ground"), lineWidth: 3,
  });
  for (const line of lines) {
    const text = names[name[line]], half = pen.measureText(text).width / 2;
    const [from, to] = [first[line], first[line + 1] - 1].map(i => map.corner(i));
    const at = [0, 1].map(axis => (from[axis] + to[axis]) / 2);
    const isClear = placed.every(other => apart(at, other.at) > (other.text === text ? 420 : half + other.half + 14));
    const isInside = Math.min(at[0], at[1], width - at[0], height - at[1]) > half;
    const bend = apart(at, map.corner(first[line] + first[line + 1] >> 1));
    if (!isClear || !isInside || apart(from, to) < 22 || bend > apart(from, to) / 2 + 1) continue;
    pen.save();
    pen.translate(...at);
    pen.rotate(Math.atan((to[1] - from[1]) / (to[0] - from[0])));
    pen.strokeText(text, 0, -5);
    pen.fillText(text, 0, -5);
    pen.restore();
    if (placed.push({text, at, half}) >= MOST_NAMES) break;
  }
}
