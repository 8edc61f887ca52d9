function counts = counts_before(total, start, step, count)
    % How many places of an axis of this length lie before each bound start + step * i.
    counts = min(max(start + step * (0:count - 1).', 0), total);
end
