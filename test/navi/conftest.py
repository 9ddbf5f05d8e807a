import pytest
from navi.support import write_boxes

from aisle.navi.scene import load_scenes


@pytest.fixture(scope="session")
def room_file(tmp_path_factory):
    return write_boxes(tmp_path_factory.mktemp("navi") / "room.glb")


@pytest.fixture(scope="session")
def room(room_file):
    return load_scenes(room_file)
