// Says how a clicked road feels, and finds the streets that the tables name.
RoadMap.open().then(map => {
  const {names, name, along, against, closed} = map.roads;
  const compass = ["East", "North-east", "North", "North-west", "West", "South-west", "South", "South-east"];

  function feels(value) {
    const percent = Math.round(100 * Math.expm1(value / 100));
    return percent ? `${Math.abs(percent)}% ${percent > 0 ? "longer" : "shorter"}` : "the same";
  }

  function mark(lines, words) {
    map.show([{lines: lines.map(line => map.placesOf(line)), kind: "ink", width: 3}]);
    map.tell(words);
  }

  map.onPick = point => {
    const line = map.nearestLine(point);
    if (line === null) return mark([], "");
    const places = map.placesOf(line), [from, to] = [places[0], places.at(-1)].map(place => map.project(place));
    const eighth = Math.round(Math.atan2(from[1] - to[1], to[0] - from[0]) * 4 / Math.PI) + 8;
    const sides = [along[line], against[line]].flatMap((value, side) =>
      value === closed ? [] : `${compass[(eighth + 4 * side) % 8]}ward it feels ${feels(value)}`);
    mark([line], [names[name[line]] || "A road with no name", ...sides].join("\n"));
  };

  for (const button of document.querySelectorAll("button.link")) button.onclick = () => {
    const wanted = names.indexOf(button.textContent), lines = [...name.keys()].filter(line => name[line] === wanted);
    if (lines.length) map.fit(lines.flatMap(line => map.placesOf(line)));
    mark(lines, button.textContent);
    map.frame.scrollIntoView({behavior: "smooth", block: "center"});
  };
});
