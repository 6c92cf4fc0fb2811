"""Keeps many parts of the interpreter busy for a number of seconds."""
import ast
import collections
import inspect
import json
import re
import sys
import time

source = inspect.getsource(collections)
end = time.process_time() + float(sys.argv[1])
while time.process_time() < end:
    compile(ast.parse(source), "source", "exec")
    json.loads(json.dumps({str(i): [i, i * 0.5, {"a": "b" * (i % 9)}] for i in range(3000)}))
    sorted(re.findall(r"\w+", source))
    sum(x * x for x in range(20000))
