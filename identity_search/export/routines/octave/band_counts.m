function counts = band_counts(total, low, high, step, count)
    counts = counts_before(total, max(low, high), step, count) - counts_before(total, low, step, count);
end
