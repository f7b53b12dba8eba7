import pytest

from trodden.errors import InputError
from trodden_client.exclusions import Exclusions, Place
from trodden_client.own_folder import OwnFolder


@pytest.fixture
def own(tmp_path):
    own = OwnFolder.open(tmp_path / "home", create=True)
    for folder in (own.personal, own.answers):
        own.keep(folder / "kept", b"secret", own.consent())
    return own


def test_what_was_computed_before_a_forget_is_not_kept_after_it(own):
    consent = own.consent()
    own.forget()
    with pytest.raises(InputError, match="Nothing was kept"):
        own.keep(own.personal / "kept", b"secret", consent)
    assert not list(own.folder.rglob("kept"))
    assert not own.is_paused


def test_a_new_exclusion_deletes_what_was_learned_from_tracks_but_no_answer(own):
    own.exclude(Exclusions(), clear=True)
    assert own.personal.exists()
    own.exclude(Exclusions(places=(Place(lat=1, lon=2),)))
    assert list(own.folder.rglob("kept")) == [own.answers / "kept"]


def test_a_folder_of_other_files_is_never_taken_for_ones_own(tmp_path):
    (tmp_path / "answers").mkdir()
    (tmp_path / "exclusions.json").write_text('["*.tmp"]')
    for create, reason in ((False, "not a device's folder"), (True, "not empty")):
        with pytest.raises(InputError, match=reason):
            OwnFolder.open(tmp_path, create=create)
    assert {each.name for each in tmp_path.iterdir()} == {"answers", "exclusions.json"}
