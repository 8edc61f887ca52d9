function y = dominance_sums(halvings, x)
    middle = 2^(numel(halvings.splits) - 1);
    held = padded(rows_at(x, halvings.order), 0, 2 * middle - size(x, 1));
    y = 0;
    for level = 1:numel(halvings.splits)
        held = rows_at(held, halvings.splits{level});
        low = along(held, 1, 1:middle);
        totals = reshape(cumsum(reshape(low, middle / 2^(level - 1), []), 1), size(low));
        y = y + rows_at(padded(totals, 1, 0), halvings.ends{level});
    end
end
