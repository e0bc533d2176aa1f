"""The research kit: corpora, annotation and the papers' benchmarks."""
