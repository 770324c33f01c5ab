"""The canonicalizer as a lifecycle manager drives it."""

import psutil
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState, GetState
from skimage import data as samples

from tests.nodes.feed import Feed

MB = 2**20
TOO_LONG = "a" * 300  # a namespace by its letters, which only the middleware refuses
IDS = [getattr(Transition, name) for name in dir(Transition) if name.startswith("TRANSITION_")]
LABELS = ["configure", "cleanup", "activate", "deactivate", "shutdown", "transition_success", "x"]


def change(ros, **transition):
    request = Transition(**transition)
    return ros.call(ChangeState, "/canonicalizer/change_state", transition=request).success


def state(ros):
    return ros.call(GetState, "/canonicalizer/get_state").current_state.label


def test_every_transition_from_the_wrong_state_is_refused(ros):
    node = ros.start("canonicalizer", {"autostart": False})
    walk = [
        ("unconfigured", {"configure": 1, "shutdown": 5}),
        ("inactive", {"activate": 3, "cleanup": 2, "shutdown": 6}),
        ("active", {"shutdown": 7, "deactivate": 4}),
        ("finalized", {}),
    ]
    assert len(IDS) > 20
    for name, valid in walk:
        for number in {*IDS, 255} - {*valid.values()}:
            assert not change(ros, id=number)
        for label in {*LABELS} - {*valid}:  # a label outranks an id, even a valid one
            assert not change(ros, label=label, id=next(iter(valid.values()), 0))
        assert state(ros) == name
        assert not valid or change(ros, id=next(iter(valid.values())))
    assert "refused transition 3: the node is unconfigured, which allows configure" in node.output
    assert node.interrupt() == 0


def test_memory_stays_level_over_ten_cycles_and_a_clean_up_gives_it_back(ros):
    process = psutil.Process(ros.start("canonicalizer").popen.pid)
    feed, photo, sizes = Feed(ros, ""), samples.chelsea()[::2, ::2], []
    for cycle in range(11):
        if cycle % 5 == 0:
            feed.settle(photo, 1)
            sizes.append(process.memory_info().rss)
        for label in ("deactivate", "cleanup", "configure", "activate"):
            assert change(ros, label=label)
    assert sizes[-1] < sizes[0] + 150 * MB  # one more set of models would take 250
    assert change(ros, label="deactivate") and change(ros, label="cleanup")
    ros.wait_for(lambda: process.memory_info().rss < sizes[0] - 100 * MB, "the memory", 30)


def test_a_failed_configure_leaves_no_camera_connected(ros):
    node = ros.start("canonicalizer", {"autostart": False, "cameras": ["good", TOO_LONG]})
    assert not change(ros, label="configure") and not change(ros, label="configure")
    assert state(ros) == "unconfigured" and "cannot configure" in node.output
    ros.wait_for(lambda: not ros.node.count_subscribers("/good/image"), "no subscriber", 30)


def test_a_failed_autostart_ends_the_process(ros):
    node = ros.start("canonicalizer", {"cameras": [TOO_LONG]})
    assert node.popen.wait(120) == 1
    assert "cannot configure" in node.output and "Traceback" not in node.output
