function y = exponential_totals(x, a, b, reach, groups)
    % Row i is the sum over the first reach(i) rows j of exp(a(i) + b(j)) * x(j), within the last group among them.
    top = max(real(b), -realmax(class(b)));
    [totals, tops] = run_totals(x .* exp(b - top), top, groups);
    y = rows_at(totals, reach) .* exp(chosen(reach > 0, a + rows_at(tops, reach), 0));
end
