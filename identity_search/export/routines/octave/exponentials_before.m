function y = exponentials_before(x, start, count, a, b)
    n = size(x, 1);
    y = exponential_totals(x, a, b, counts_before(n, start, 1, count), zeros(n, 1));
end
