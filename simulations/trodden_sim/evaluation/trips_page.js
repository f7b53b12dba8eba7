// Shows one test trip at a time. Of routes that share roads, each is drawn inside a wider one.
RoadMap.open().then(map => {
  const trips = given("trips"), choice = one("#trip"), order = one("#order");
  const WIDTHS = {learned: 4, starting: 8, fastest: 12, shortest: 16, alternative: 3};
  const KEYS = {worst: trip => trip.routes[0].score, best: trip => -trip.routes[0].score, gain: trip => -trip.gain};
  const ends = [["A", "Start"], ["B", "End"]].map(([letter, label]) => map.marker(letter, label, () => {}));
  for (const {button} of ends) Object.assign(button, {disabled: true}).style.pointerEvents = "none";

  function draw(trip, routes) {
    const layers = routes.map(({line, kind}) => (
      {lines: [line], kind, width: WIDTHS[kind], dash: kind === "alternative" ? [2, 7] : [], cased: false}
    ));
    map.show([...layers.reverse(), {dots: trip.fixes, kind: "fixes", width: 7}]);
  }

  choice.onchange = () => {
    const trip = trips[choice.selectedIndex], distinct = trip.routes.filter(route => !route.same);
    let alone = null;
    one("#routes").replaceChildren(...trip.routes.map(route => {
      const name = element("button", {className: "link"}, route.name);
      const row = routeRow(name, route.kind, route.km.toFixed(2), route.score.toFixed(2));
      if (route.same) name.after(element("span", {className: "note"}, ` = ${route.same}`));
      row.onclick = () => draw(trip, (alone = alone === route ? null : route) ? [route] : distinct);
      return row;
    }));
    one("#times").textContent = trip.times;
    [ends[0].place, ends[1].place] = [trip.fixes[0], trip.fixes.at(-1)];
    map.fit([...trip.fixes, ...trip.routes.flatMap(route => route.line)]);
    draw(trip, distinct);
  };

  order.onchange = () => {
    const key = KEYS[order.value];
    trips.sort((first, second) => key(first) - key(second));
    choice.replaceChildren(...trips.map(({name, gain, routes}) => (
      element("option", {}, `${routes[0].score.toFixed(2)} (${gain < 0 ? "" : "+"}${gain.toFixed(2)}) ${name}`)
    )));
    choice.onchange();
  };
  order.onchange();
});
