"""Fig-QA: which of two literal sentences does a metaphor mean? GOME's Table 1 and Figure 5."""
