// Scores rows with a file from `cascadekit export`:
//
//   npm install
//   node score.mjs model.onnx rows.json
//
// rows.json is a list of objects, with null for a gap: [{"dose": 1.5, "solvent": null}]

import { readFile } from "node:fs/promises";
import * as ort from "onnxruntime-web";

const [modelPath, rowsPath] = process.argv.slice(2);
const session = await ort.InferenceSession.create(await readFile(modelPath));
const rows = JSON.parse(await readFile(rowsPath, "utf8"));

// An input for each column. A gap is NaN among numbers, and the empty string among labels.
const inputs = {};
for (const { name, type } of session.inputMetadata) {
  if (!rows.every((row) => name in row)) {
    throw new Error(`A row lacks "${name}". Give null for a gap.`);
  }
  const cells = rows.map((row) => row[name]);
  inputs[name] =
    type === "string"
      ? new ort.Tensor("string", cells.map((cell) => String(cell ?? "")))
      : new ort.Tensor("float64", Float64Array.from(cells, (cell) => cell ?? NaN));
}

const results = rows.map(() => ({}));
for (const [name, { data, dims, type }] of Object.entries(await session.run(inputs))) {
  // Whole-number classes come as BigInt, which JSON lacks, and truth values as 0 and 1.
  const cells = Array.from(data, { int64: Number, bool: Boolean }[type]);
  const width = dims[1];
  results.forEach((result, row) => {
    result[name] = width ? cells.slice(row * width, (row + 1) * width) : cells[row];
  });
}
console.log(JSON.stringify(results));
