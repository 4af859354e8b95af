from feedgate.orchestration.announcements import Announcements


def test_only_new_work_is_announced():
    announcements = Announcements()
    assert announcements.take_news(["a"], now=0) == {"a"}
    assert announcements.take_news(["a"], now=1) == set()
    assert announcements.take_news(["a", "b"], now=2) == {"b"}


def test_work_that_nobody_takes_is_announced_ever_more_rarely():
    announcements = Announcements()
    times = [now for now in range(1100) if announcements.take_news(["a"], now)]
    assert times == [0, 30, 90, 210, 450, 750, 1050]


def test_a_file_that_comes_out_of_back_off_is_announced_at_once():
    announcements = Announcements()
    announcements.take_news(["a"], now=0)
    announcements.take_news([], now=2)
    assert announcements.take_news(["a"], now=12) == {"a"}
