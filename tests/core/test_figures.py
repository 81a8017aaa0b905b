from nanogpt.figures.crowd import crowd_chart
from nanogpt.runs.events import History
from nanogpt.runs.folder import Run


def test_a_student_who_has_hardly_begun_is_on_the_classs_chart(trained):
    run = Run(trained)
    text, whole = run.record.text, run.history()
    begun = History(evaluations=whole.evaluations[:2])
    chart = crowd_chart([("done", "red", text, whole), ("begun", "blue", text, begun)])
    low, high = chart["layout"]["yaxis"]["range"]
    assert all(low < trace["y"][-1] < high for trace in chart["data"])
