"""A Java that starts with Spark's and Hadoop's classes already loaded, which is half of what a test's JVM does."""

import os

from tools.lab.jars import CACHE

HOME = CACHE / "quick-java"


def use(home=HOME):
    """Have this process and its children start that Java, if `make quick-java` has made it."""
    if home.exists() and os.environ.get("JAVA_HOME") != str(home):
        os.environ.update(JAVA_HOME=str(home), PATH=f"{home / 'bin'}{os.pathsep}{os.environ['PATH']}")
