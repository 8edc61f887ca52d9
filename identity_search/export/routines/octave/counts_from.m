function counts = counts_from(total, start, step, count)
    counts = total - counts_before(total, start, step, count);
end
