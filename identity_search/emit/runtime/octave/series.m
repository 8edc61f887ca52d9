% Power series that are cut off at a degree. Row j + 1 holds the coefficient of t^j, or j! times it, which is a moment.

function y = series_of_subsets(x, axes, degree, one)
    [x, batch] = terms_by_batch(x, axes, {});
    y = one * ones(1, size(x, 2));
    y = pad_rows(y, 0, degree);
    for i = 1:size(x, 1)
        top = min(i, degree);
        y(2:top + 1, :) = y(2:top + 1, :) + x(i, :) .* y(1:top, :);
    end
    y = reshape(y, [degree + 1, batch]);
end

function y = series_of_multisets(x, axes, degree, one)
    [x, batch] = terms_by_batch(x, axes, {});
    [y, running] = deal(one * ones(degree + 1, size(x, 2)), 1);
    for j = 1:degree
        running = cumsum(x .* running, 1);
        y(j + 1, :) = sum(running(max(end, 1):end, :), 1);
    end
    y = reshape(y, [degree + 1, batch]);
end

function y = series_of_moments(x, axes, degree, one, is_bound, varargin)
    % Of a shift plus the sum of x(i) v(i). Each v(i) is taken from its mean.
    [x, batch, scalars] = terms_by_batch(x, axes, varargin);
    [chances, values] = deal(scalars(2:2:end, :), scalars(3:2:end, :));
    average = sum(chances .* values, 1);
    central = 0;
    for l = 1:size(values, 1)
        central = central + chances(l, :) .* power_table(values(l, :) - average, degree, one);
    end
    size_of = @(table) table;
    if is_bound
        size_of = @abs;
    end
    y = size_of(central(1, :) .* power_table(zeros(size(average)), degree, one));
    for i = 1:size(x, 1)
        y = multiply_moments(y, size_of(central .* power_table(x(i, :), degree, one)));
    end
    y = multiply_moments(y, size_of(power_table(scalars(1, :) + average .* sum(x, 1), degree, one)));
    y = reshape(y, [degree + 1, batch]);
end

function y = series_of_cumulants(a, axes, degree, one, is_bound)
    [a, batch] = terms_by_batch(a, axes, {});
    if is_bound
        a = abs(a);
    end
    [y, earlier] = deal(one * ones(degree + 1, size(a, 2)), a([], :));
    for order = 1:degree
        earlier = [y(order, :); (order - 1) * earlier];
        y(order + 1, :) = sum(a(2:order + 1, :) .* earlier, 1);
    end
    y = reshape(y, [degree + 1, batch]);
end

function y = last_coefficient(series)
    % An overflow becomes NaN, so that the filter meets it even in a divisor.
    y = along(series, 1, size(series, 1));
    y = y + 0 * y;
end

function [x, batch, scalars] = terms_by_batch(x, axes, others)
    % With a row for each term or for each of the other operands, and a column for each member of the batch.
    shape = [size(x), ones(1, axes + 1)];
    sizes = cellfun(@size, others, 'UniformOutput', false);
    x = reshape(x, [prod(shape(1:axes)), shape(axes + 1:end)]);
    batch = joint_size(shape(axes + 1:end), sizes{:});
    x = reshape(repeat_to(x, [size(x, 1), batch]), size(x, 1), prod(batch));
    scalars = cell2mat(cellfun(@(each) reshape(repeat_to(each, batch), 1, []), others(:), 'UniformOutput', false));
end

function y = power_table(row, degree, one)
    y = cumprod([one * ones(size(row)); repmat(row, degree, 1)], 1);
end

function y = multiply_moments(a, b)
    [y, binomials] = deal(a(1, :) .* b, ones(size(a, 1), 1));
    for j = 2:size(a, 1)
        binomials = cumsum(binomials(1:end - 1));
        y(j:end, :) = y(j:end, :) + binomials .* a(j, :) .* b(1:end - j + 1, :);
    end
end
