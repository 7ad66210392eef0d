import csv
train, test = (list(csv.DictReader(open(f"input/{name}.csv"))) for name in ("train", "test"))
rate = sum(int(row["price"]) for row in train) / sum(int(row["size"]) for row in train)
price = lambda row: rate * int(row["size"])
lines = [f"{row['id']},{price(row)}" for row in test]
open("working/submission.csv", "w").write("\n".join(["id,price", *lines]))
