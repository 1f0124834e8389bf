"""Workloads written once the model was finished. Its predictions were not changed to suit them, and must not be."""

from tests.accuracy.workloads import burn, lines, run, side_by_side, sleep, tasks


def window_after_scan(spark, folder, scale):
    """A scan, then a window over 37 keys, under AQE."""
    read = sleep(lines(spark, folder), 10, scale).selectExpr("id", "id % 37 as key", "slept as first")
    run(
        sleep(
            read.selectExpr("*", "rank() over (partition by key order by id) as place"), "if(place < 4, 20, 0)", scale
        )
    )


def three_way_join(spark, folder, scale):
    """Three unequal sides at once, a join, and an aggregate on another key."""
    sides = [
        sleep(spark.range(0, 300, 1, count), milliseconds, scale)
        .withColumnRenamed("slept", f"side{count}")
        .hint("merge")
        for count, milliseconds in ((2, 6), (9, 12), (15, "pmod(hash(id), 20)"))
    ]
    joined = (
        sides[0]
        .join(sides[1], "id")
        .join(sides[2], "id")
        .selectExpr("id % 150 as key", "concat(side2, side9, side15) as seen")
    )
    run(sleep(joined.groupBy("key").agg({"seen": "max"}), 45, scale))


def iterations_beside_a_report(spark, folder, scale):
    """Five short jobs in a row, with a heavy tail, while another thread runs one long job."""

    def iterate():
        for step in range(5):
            run(sleep(tasks(spark, 7), f"60 + 2000 / (5 + pmod(hash(id, {step}), 40))", scale))

    side_by_side(spark, [iterate, lambda: run(sleep(tasks(spark, 13), 650, scale))])


def cpu_two_steps(spark, folder, scale):
    """Three long tasks, then many short ones."""
    first = burn(spark.range(0, 300, 1, 3), 500, scale).withColumnRenamed("burnt", "first")
    run(burn(first.repartition(30), 700, scale))
