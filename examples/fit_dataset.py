"""Fit a regression to arrays and a classifier to a CSV file, save them, and predict."""

import csv

import numpy as np

import neatgpu as ng

rng = np.random.default_rng(0)
area, age = rng.uniform(30, 200, 400), rng.uniform(0, 80, 400)
price = 2500 * area * (1 - age / 200) + rng.normal(0, 8000, 400)

houses = ng.Dataset(np.column_stack([area, age]), price, features=["area", "age"])
result = ng.evolve(houses, seed=0)
print(f"held-out R-squared: {result.test_score:.2f}")
result.champion.save("price.json")

# The scaling is saved with the model, so it takes raw values, by name, and answers in the target's units.
print(f"price: {ng.load('price.json').predict({'age': [10], 'area': [120]})[0]:,.0f}")

with open("houses.csv", "w", newline="", encoding="utf-8") as file:
    segment = np.array(["budget", "family", "luxury"])[np.digitize(price, [150_000, 320_000])]
    csv.writer(file).writerows([("area", "age", "segment"), *zip(area, age, segment, strict=True)])

result = ng.evolve(ng.Dataset.from_csv("houses.csv", "segment"), seed=0)
print(f"held-out accuracy: {result.test_score:.2f}")
print(f"segments: {', '.join(result.champion.predict([[40, 60], [195, 2]]))}")
