"""An example to copy: a job, a circuit breaker, and a job that runs only on good data."""

from airflow.sdk import dag, task

from feedgate.orchestration.breaker import CircuitBreakerOperator


@dag(
    "feedgate_breaker_example",
    description="Feedgate: an example of a circuit breaker",
    doc_md=__doc__,
    schedule=None,
    params={"feed": "shop.orders"},
    tags=["feedgate", "example"],
)
def example() -> None:
    @task
    def prepare() -> None:
        print("Work that needs none of the feed's rows goes here.")

    breaker = CircuitBreakerOperator(task_id="feed_is_sound", feed="{{ params.feed }}")

    @task(trigger_rule="none_failed")  # So that it also runs after a breaker that has failed open.
    def build_report() -> None:
        print("Work that is built on the feed goes here.")

    prepare() >> breaker >> build_report()


example()
