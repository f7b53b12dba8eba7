// Draws the trips, with neighbours in different colours.
RoadMap.open().then(map => {
  const kinds = ["learned", "starting", "shortest", "fastest", "fixes"], trips = given("trips");
  map.show(kinds.map((kind, turn) => (
    {lines: trips.filter((_, trip) => trip % kinds.length === turn), kind, width: 1.5, cased: false}
  )));
});
