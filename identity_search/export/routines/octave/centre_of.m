function y = centre_of(x, count)
    % A value amid the entries of the first count axes: the median of the finite ones in a sample.
    [x, shape] = merged_axes(x, count);
    sample = x(1:1 + floor(size(x, 1) / 64):end, :);  % the median of 64 is within about a sixth of the spread
    middle = floor(sum(isfinite(sample), 1) / 2);
    y = rows_at(padded(sort(chosen(isfinite(sample), sample, NaN), 1), 0, 1), middle);
    y = reshape(chosen(isnan(y), 0, y), shape);
end
