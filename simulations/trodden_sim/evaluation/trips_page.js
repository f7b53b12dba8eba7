// Shows one test trip at a time.
RoadMap.open().then(map => {
  const trips = given("trips"), choice = one("#trip");

  function draw(trip, routes) {
    const layers = routes.map(({line, kind}) => (
      {lines: [line], kind, width: kind === "learned" ? 5 : 3, dash: kind === "alternative" ? [2, 7] : []}
    ));
    map.show([...layers.reverse(), {dots: trip.fixes, kind: "fixes", width: 8}]);
  }

  choice.onchange = () => {
    const trip = trips[choice.selectedIndex];
    let alone = null;
    one("#routes").replaceChildren(...trip.routes.map(route => {
      const name = element("button", {className: "link"}, route.name);
      const row = routeRow(name, route.kind, route.km.toFixed(2), route.score.toFixed(2));
      row.onclick = () => draw(trip, (alone = alone === route ? null : route) ? [route] : trip.routes);
      return row;
    }));
    map.fit([...trip.fixes, ...trip.routes.flatMap(route => route.line)]);
    draw(trip, trip.routes);
  };
  choice.append(...trips.map(({gain, routes}, place) => (
    element("option", {}, `${place + 1}. Gain ${gain < 0 ? "" : "+"}${gain.toFixed(2)}, ${routes[0].km.toFixed(1)} km`)
  )));
  choice.onchange();
});
