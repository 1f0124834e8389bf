"""`make sources`: record cells that read and write other things than a plain folder of Parquet, for the tests."""

import gzip
import sys

import tuning_assistant as ta
from tools.queries.rewrites import RECORDED, RESET, portable, with_lakes
from tools.queries.session import WARM_UP, notebook, profiled, tpch
from tuning_assistant.store import snapshots

SPLIT, PARTITIONS = "spark.sql.files.maxPartitionBytes", "spark.sql.shuffle.partitions"
BY_GROUP = 'orders.withColumn("lot", F.col("o_custkey") % 40)'
SCATTERED = (
    'spark.read.csv(f"{scratch}/csv", orders.schema).withColumn("lot", F.abs(F.hash("o_custkey")) % 100)'
    '.write.mode("overwrite").partitionBy("lot").parquet(f"{scratch}/scattered")'
)
SKIPPING = (
    'spark.read.parquet(f"{scratch}/ranged").where("l_orderkey < 700000")'
    '.agg(F.max(F.length(F.sha2(F.repeat("l_comment", 20), 512)))).collect()'
)
RELEASED = """
totals = orders.groupBy("o_custkey", "o_orderpriority").agg(F.sum("o_totalprice").alias("total")).cache()
totals.groupBy("o_custkey").count().agg(F.max("count")).collect()
totals.groupBy("o_orderpriority").agg(F.max("total")).collect()
totals.unpersist(True)
"""
MERGE = """spark.sql('''MERGE INTO merged_%s t USING (SELECT * FROM orders WHERE o_orderkey %% 1000 = 1) s
ON t.o_orderkey = s.o_orderkey WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *''')"""
# Each has what prepares it, and then the cell.
CELLS = {
    "iceberg-read": (
        'spark.sql("CREATE TABLE lake.shop.orders_archive USING iceberg PARTITIONED BY (bucket(600, o_custkey)) '
        'AS SELECT * FROM orders")',
        'spark.table("lake.shop.orders_archive").agg(F.max("o_comment")).collect()',
    ),
    "iceberg-compaction": (
        'spark.sql("CREATE TABLE lake.shop.few USING iceberg PARTITIONED BY (o_clerk) '
        "AS SELECT * FROM orders WHERE o_clerk < 'Clerk#000000021'\")",
        "spark.sql(\"CALL lake.system.rewrite_data_files(table => 'shop.few', "
        "options => map('rewrite-all', 'true'))\")",
    ),
    "delta-compaction": (
        f'{BY_GROUP}.repartition(4).write.format("delta").partitionBy("lot").save(f"{{scratch}}/delta")',
        'spark.sql(f"OPTIMIZE delta.`{scratch}/delta`").collect()',
    ),
    **{
        name: (
            f'spark.sql("CREATE TABLE merged_{marks} USING delta TBLPROPERTIES "\n'
            f"\"('delta.enableDeletionVectors' = {marks}) AS SELECT * FROM orders\")",
            MERGE % marks,
        )
        for name, marks in (("delta-merge", False), ("delta-merge-marked", True))
    },
    "jdbc-write": (
        "",
        'orders.select("o_orderkey").limit(300_000).write.jdbc(f"jdbc:derby:{scratch}/out;create=true", "keys")',
    ),
    "bucketed-folders": (
        "",
        'orders.repartition("o_orderstatus").write.partitionBy("o_orderstatus")'
        '.bucketBy(64, "o_custkey").saveAsTable("both")',
    ),
    "hive-read": (
        'spark.sql("CREATE TABLE texts STORED AS TEXTFILE AS SELECT * FROM orders")',
        'spark.table("texts").agg(F.max("o_comment")).collect()',
    ),
    "gzip-read": (
        'orders.repartition(2).write.option("compression", "gzip").csv(f"{scratch}/gzip/day=1")',
        'spark.read.csv(f"{scratch}/gzip", orders.schema).agg(F.max("o_comment")).collect()',
    ),
    "sorted-write": ("", f'{BY_GROUP}.orderBy("lot").write.partitionBy("lot").parquet(f"{{scratch}}/sorted")'),
    "bucketed-write": ("", 'orders.repartition(8).write.bucketBy(40, "o_custkey").saveAsTable("buckets")'),
    "nested-write": (
        "",
        'lineitem.groupBy("l_orderkey").agg(F.collect_list(F.struct("l_partkey", "l_tax")).alias("lines"))'
        '.write.parquet(f"{scratch}/nested")',
    ),
    "skipped-files": (
        'lineitem.repartitionByRange(8, "l_orderkey").write.parquet(f"{scratch}/ranged")\n'
        f'spark.conf.set("{SPLIT}", "32m")\n{SKIPPING}',
        SKIPPING,
    ),
    "skipped-files-4m": (f'spark.conf.set("{SPLIT}", "4m")\n{SKIPPING}', SKIPPING),
    "released-cache": (RELEASED, RELEASED),
    "released-cache-4": (f'spark.conf.set("{PARTITIONS}", 4)\n{RELEASED}', RELEASED),
    "scattered-write": (f'orders.limit(400_000).repartition(2).write.csv(f"{{scratch}}/csv")\n{SCATTERED}', SCATTERED),
    "scattered-write-4m": (f'spark.conf.set("{SPLIT}", "4m")', SCATTERED),
}


def recording(name):
    return ta.Tuner(snapshots.loads(gzip.decompress((RECORDED / f"{name}.json.gz").read_bytes()), name))


def main(names):
    with notebook(tpch(1), with_lakes() | {"spark.sql.catalogImplementation": "hive"}) as kernel:
        kernel.run(WARM_UP)
        for name in names:
            prepare, cell = CELLS[name]
            kernel.run(prepare, 300)
            saved = portable(profiled(kernel, cell), kernel)
            (RECORDED / f"{name}.json.gz").write_bytes(gzip.compress(saved.encode(), mtime=0))
            kernel.run(RESET)


if __name__ == "__main__":
    main(sys.argv[1:] or CELLS)
