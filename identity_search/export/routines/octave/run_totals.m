function [totals, tops] = run_totals(x, tops, groups)
    % Row p + 1 is the sum of exp(top) .* x over the first p rows of its group, over exp of the largest of those tops.
    n = size(x, 1);
    totals = x .* ones(size(groups));
    tops = tops .* ones(size(groups));
    for span = 2.^(0:nextpow2(n) - 1)
        earlier = [1:span, 1:n - span];
        joins = (1:n).' > span & groups == along(groups, 1, earlier);
        low = along(tops, 1, earlier);
        top = max(low, tops);
        totals = chosen(joins, along(totals, 1, earlier) .* exp(low - top) + totals .* exp(tops - top), totals);
        tops = chosen(joins, top, tops);
    end
    totals = padded(totals, 1, 0);
    tops = padded(tops, 1, 0);
end
