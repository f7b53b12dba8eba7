// Colours the map by the chosen layer, gives a clicked road's figures, and finds the streets that the tables name.
RoadMap.open().then(map => {
  const {roads} = map, {names, name, closed} = roads, usual = given("usual"), SIDES = ["along", "against"];
  const compass = ["East", "North-east", "North", "North-west", "West", "South-west", "South", "South-east"];
  const kmh = tenths => `${(tenths / 10).toFixed(+(tenths < 99.5))} km/h`;
  const share = trips => `${(100 * trips / usual.trips).toFixed(1)}%`;
  const feels = percent => percent ? `${Math.abs(percent)}% ${percent > 0 ? "longer" : "shorter"}` : "the same";

  // A shade runs from -1 to 1. `of` gives a column's value for one direction of one line.
  const layers = {
    speed: {
      ends: () => [1.7, 1 / 1.7].map(factor => kmh(10 * usual.kmh * factor)),
      shade: of => Math.log(10 * usual.kmh / Math.max(of("speed"), 1)) / Math.log(1.7),
      whole: of => `${kmh(of("streetSpeed"))} on the whole`,
      here: of => kmh(of("speed")),
    },
    feels: {
      ends: () => ["Favoured: feels 33% shorter", "Avoided: feels 50% longer"],
      shade: of => Math.log1p(of("feels") / 100) / Math.log(1.5),
      whole: of => `It feels ${feels(of("feels"))} than it takes`,
    },
    traffic: {
      ends: () => ["Learned routes use it more", "The fastest routes use it more"],
      shade: of => Math.sign(of("fastest") - of("learned")) * Math.sqrt(Math.abs(of("fastest") - of("learned")) / (0.02 * usual.trips)),
      here: of => `${share(of("learned"))} of learned routes, and ${share(of("fastest"))} of the fastest`,
    },
  };
  const valuesOf = (line, side) => column => roads[`${column} ${side}`][line];
  const isOpen = (line, side) => valuesOf(line, side)("learned") !== closed;
  let layer;

  function mark(lines, words) {
    map.show([{lines: lines.map(line => map.placesOf(line)), kind: "ink", width: 3}]);
    map.tell(words);
  }

  const buttons = document.querySelectorAll(".layers input");
  for (const button of buttons) button.onchange = () => {
    layer = layers[button.value];
    for (const side of SIDES)
      roads[side] = Float32Array.from(name, (_, line) => isOpen(line, side) ? layer.shade(valuesOf(line, side)) : closed);
    layer.ends().forEach((words, end) => one(".legend").children[end].textContent = words);
    mark([], "");
    map.redraw();
  };
  buttons[0].click();

  map.onPick = point => {
    const line = map.nearestLine(point);
    if (line === null) return mark([], "");
    const places = map.placesOf(line), [from, to] = [places[0], places.at(-1)].map(place => map.project(place));
    const eighth = Math.round(Math.atan2(from[1] - to[1], to[0] - from[0]) * 4 / Math.PI) + 8;
    const open = SIDES.filter(side => isOpen(line, side));
    const here = side => `${compass[(eighth + 4 * SIDES.indexOf(side)) % 8]}ward here: ${layer.here(valuesOf(line, side))}`;
    const whole = layer.whole && (name[line] || !layer.here) ? [layer.whole(valuesOf(line, open[0]))] : [];
    mark([line], [names[name[line]] || "A road with no name", ...whole, ...layer.here ? open.map(here) : []].join("\n"));
  };

  for (const button of document.querySelectorAll("button.link")) button.onclick = () => {
    const wanted = names.indexOf(button.textContent), lines = [...name.keys()].filter(line => name[line] === wanted);
    if (lines.length) map.fit(lines.flatMap(line => map.placesOf(line)));
    mark(lines, button.textContent);
    map.frame.scrollIntoView({behavior: "smooth", block: "center"});
  };
});
