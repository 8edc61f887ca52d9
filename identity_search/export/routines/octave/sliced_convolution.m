function y = sliced_convolution(y, c, x, starts)
    % Add the sum over j of c(start + i - j) * x(j) to y, with a loop over whichever of i, j and the lag has fewest values.
    leading = 1:numel(starts);
    if prod(size(c, leading)) < prod(size(x, leading))
        [c, x] = deal(x, c);
    end
    by_rows = prod(size(y, leading)) < prod(size(x, leading));
    looped = size(x, leading) + by_rows * (size(y, leading) - size(x, leading));
    [of_c, of_x, of_y] = deal(repmat({':'}, 1, max([ndims(y), numel(starts)])));
    at = cell(size(leading));
    for place = 1:prod(looped)
        [at{:}] = ind2sub([looped, 1], place);
        for axis = leading
            shift = starts(axis) + 1;
            if by_rows
                of_y{axis} = at{axis};
                of_x{axis} = max(1, shift + at{axis} - size(c, axis)):min(size(x, axis), shift + at{axis} - 1);
            else
                of_x{axis} = at{axis};
                of_y{axis} = max(1, at{axis} - shift + 1):min(size(y, axis), at{axis} - shift + size(c, axis));
            end
            of_c{axis} = shift + of_y{axis} - of_x{axis};
        end
        if ~any(cellfun(@isempty, of_c))
            terms = c(of_c{:}) .* x(of_x{:});
            for axis = leading(by_rows & true(size(leading)))
                terms = sum(terms, axis);
            end
            y(of_y{:}) = y(of_y{:}) + terms;
        end
    end
end
