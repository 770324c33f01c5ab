"""`dropped_frames` counts the frames that never came, and a link that loses many is dealt with."""

import time

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import CompressedImage, Image

from focal_ros.nodes.canonicalizer.health import Health
from focal_ros.nodes.canonicalizer.image_input import ImageInput
from focal_ros.nodes.canonicalizer.link import DropCounter, Link
from focal_ros.nodes.images import image_message
from tests.nodes.feed import header


def counted(numbers, publishers=1, senders=None):
    counter = DropCounter(lambda: publishers)
    for number, sender in zip(numbers, senders or [None] * len(numbers), strict=True):
        counter.add(number, sender)
    return counter.dropped


def test_gaps_count_and_a_late_start_or_a_restart_does_not():
    assert counted([500, 501, 504, 505, 1, 2, 4]) == 3
    assert counted([7, 9000, 8, 9001, 9, 9004, 11], publishers=2) == 3


@settings(derandomize=True)
@given(
    st.lists(st.integers(1, 30), min_size=3, max_size=3),
    st.lists(st.tuples(st.integers(0, 2), st.integers(0, 3))),
)
def test_interleaved_publishers_give_the_true_total(starts, sends):
    senders = [0, 1, 2, *(sender for sender, _ in sends)]

    def numbers(starts, lossy):
        latest, sent = list(starts), list(starts)
        for sender, lost in sends:
            latest[sender] += 1 + lost * lossy
            sent.append(latest[sender])
        return sent

    total = sum(lost for _, lost in sends)
    assert counted(numbers(starts, True), 3, senders) == total
    # As on Jazzy, which does not name the sender.
    assert counted(numbers(starts, False), 3) == 0
    assert counted(numbers([1, 5000, 9000], True), 3) == total


def test_a_middleware_without_sequence_numbers_gives_unknown_rather_than_none_dropped(ros):
    health = Health(ros.node, "/image")
    health.dropped = counted([None, None])
    assert {pair.key: pair.value for pair in health.status().values}["dropped_frames"] == "unknown"


def test_two_real_publishers_on_one_topic_lose_nothing(ros):
    frame = image_message(np.zeros((2, 2, 3), np.uint8), "rgb8", header())
    old, new = (ros.node.create_publisher(Image, "image", 50) for _ in range(2))
    for _ in range(100):  # before anyone listens
        old.publish(frame)
    senders = []
    camera = ImageInput(ros.node, "image", lambda _, __, sender: senders.append(sender), "raw", 50)
    ros.wait_for(lambda: old.get_subscription_count() and new.get_subscription_count(), "a match")
    for count, publisher in enumerate([new, old] * 5, 1):
        publisher.publish(frame)
        ros.wait_for(lambda count=count: len(senders) == count, "the frame")
    assert camera.dropped == 0
    assert senders == senders[:2] * 5 and (senders[0] != senders[1] or senders[0] is None)


@pytest.mark.parametrize(
    ("period_ms", "delay_ms", "slow"),
    [(250, 300, True), (1000, 5, False), (33, 900, False), (250, -5000, False)],
    ids=["a full link", "a slow camera", "its clock is behind", "its clock is ahead"],
)
def test_a_link_that_holds_the_camera_back_is_slow(period_ms, delay_ms, slow):
    link = Link()
    for sent_ms in range(0, 12 * period_ms, period_ms):
        link.add(sent_ms * 10**6, (sent_ms + delay_ms) * 10**6, gap=0)
    assert bool(link.trouble()) == slow


class Listener:
    """An `auto` input beside a camera with the given topics."""

    def __init__(self, ros, qos=10, compressed=True):
        self.raw = ros.node.create_publisher(Image, "image", qos)
        self.jpeg = compressed and ros.node.create_publisher(CompressedImage, "image/compressed", 9)
        ros.wait_for(lambda: ros.node.count_publishers("image"), "the camera")
        ros.wait_for(lambda: not compressed or ros.node.count_publishers("image/compressed"), "it")
        self.heard = []
        self.input = ImageInput(
            ros.node, "image", lambda one, *_: self.heard.append(one), "auto", 3
        )

    def arrive(self, numbers, waited_s=-60):
        """Loopback loses nothing on demand, so these come as the middleware would hand them on."""
        received_ns = time.time_ns() - waited_s * 10**9
        for number in numbers:
            info = {"publication_sequence_number": number, "received_timestamp": received_ns}
            self.input._on_message(Image(), info)
        return self.input.review()


def test_a_best_effort_camera_that_loses_many_frames_earns_advice(ros):
    listener = Listener(ros, qos_profile_sensor_data, compressed=False)
    advice = listener.arrive(range(1, 42, 2))
    assert "lost 20 of 41 frames on /image" in advice and "make it reliable" in advice
    assert listener.arrive(range(42, 80)) == ""


def test_a_lossy_link_gets_compressed_frames_but_an_outage_or_a_busy_node_does_not(ros):
    listener = Listener(ros)
    assert listener.arrive([1, 2, 500]) == listener.arrive(range(501, 540)) == ""
    assert listener.arrive(range(540, 600, 2), waited_s=1) == ""
    assert listener.input._source[0] is Image
    listener.arrive(range(600, 660, 2))
    ros.wait_for(listener.jpeg.get_subscription_count, "the change")
    listener.jpeg.publish(CompressedImage(format="jpeg"))
    ros.wait_for(lambda: isinstance(listener.heard[-1], CompressedImage), "a compressed frame")


def test_silent_raw_frames_give_way_only_to_compressed_ones_that_arrive(ros, monkeypatch):
    monkeypatch.setattr("focal_ros.nodes.canonicalizer.image_input._SILENT_S", 0.0)
    listener = Listener(ros)
    for _ in range(3):
        assert "no frames on /image:" in listener.input.review()

    def play():
        listener.jpeg.publish(CompressedImage(format="jpeg"))
        listener.input.review()
        return listener.heard

    assert ros.wait_for(play, "a compressed frame")[0].format == "jpeg"
