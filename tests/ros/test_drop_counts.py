"""`dropped_frames` counts the frames that were published and never came."""

import numpy as np
from feed import header
from hypothesis import given, settings
from hypothesis import strategies as st
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import Image

from focal_ros.nodes.health import Health
from focal_ros.nodes.image_input import DropCounter, ImageInput
from focal_ros.nodes.images import image_message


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


def test_a_best_effort_camera_that_loses_many_frames_earns_advice(ros):
    frame, heard = image_message(np.zeros((2, 2, 3), np.uint8), "rgb8", header()), []
    publisher = ros.node.create_publisher(Image, "image", qos_profile_sensor_data)
    ros.wait_for(lambda: ros.node.count_publishers("image"), "the camera")
    camera = ImageInput(ros.node, "image", lambda message, *_: heard.append(message), "raw", 1)
    ros.wait_for(lambda: publisher.publish(frame) or heard, "the first frame")

    def burst():
        """A task holds the executor, so all but the last frame overflow the queue."""
        for _ in range(40):
            publisher.publish(frame)

    ros.executor.create_task(burst)
    ros.wait_for(lambda: camera.dropped >= 39, "the drops")
    assert "make it reliable" in camera.review() and camera.review() == ""
